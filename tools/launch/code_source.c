// Opens a file of code, or the code in a saved launch.
#include "tools/launch/code_source.h"

#include "tools/launch/launch_file.h"

bool code_source_open(struct code_source *source, const char *path, struct error *error) {
  *source = (struct code_source){0};
  struct blob blob;
  if (!read_file(path, &blob, error)) return false;
  if (looks_like_json(&blob)) {
    json_t *document = parse_json(&blob, error);
    blob_free(&blob);
    bool ok = document && launch_from_json(&source->launch, document, error) &&
              blob_copy(&blob, source->launch.object->bytes, source->launch.object->size, error);
    json_decref(document);
    if (!ok) return fail_within(error, "%s", path);
  }
  return code_file_adopt(&source->file, path, blob, error);
}

void code_source_close(struct code_source *source) {
  if (source->file.container) code_file_close(&source->file);
  launch_free(&source->launch);
}
