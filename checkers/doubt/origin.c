// Words the findings of doubtful values.
#include "checkers/doubt/origin.h"

#include "checkers/advice.h"
#include "checkers/doubt/register_use.h"

struct doubtful_use {
  const struct origin *origin;
  const char *what;
};

static void describe(struct finding *finding, struct arena *arena, const void *context) {
  static const char *const spaces[] = {"global memory", "LDS", "scratch memory"};
  const struct doubtful_use *use = context;
  const struct origin *origin = use->origin;
  const struct program *program = origin->insn->program;
  if (origin->kind == FROM_INACTIVE_LANE) {
    finding->message = arena_format(arena, "a value from a lane that was switched off %s", use->what);
    finding->detail =
        "The lane that was read is masked out, or lies past the end of the block. A shuffle then gives 0, and DPP "
        "leaves its destination as it was.";
    finding->fix =
        "move the shuffle out of the branch, so that every lane that it reads takes part, or do not use what it gets "
        "from the others";
  } else if (origin->kind == FROM_REGISTER) {
    bool is_vector = origin->place >= FIRST_VECTOR_BIT;
    u32 reg = (u32)origin->place - (is_vector ? FIRST_VECTOR_BIT : 0);
    bool is_agpr = is_vector && program->config.target->has_agprs && reg >= program->config.agpr_base;
    finding->message =
        arena_format(arena, "%c%u, which %s never wrote, %s",
                     is_agpr     ? 'a'
                     : is_vector ? 'v'
                                 : 's',
                     reg - (is_agpr ? program->config.agpr_base : 0), is_vector ? "this lane" : "the wave", use->what);
    finding->fix = program->object->language == LANGUAGE_ASSEMBLY
                       ? "write the register first, in every lane that reads it"
                       : "give the variable a value on every path";
  } else {
    finding->message = arena_format(arena, "%s that was never written %s", spaces[origin->space], use->what);
    finding->fix = origin->space == SPACE_GLOBAL ? advice(program, ADVISE_FILL_BUFFER)
                   : origin->space == SPACE_LDS
                       ? "write these bytes first, in every work-item that leaves them out; LDS is not cleared"
                       : "give the variable or the array a value on every path";
    finding->space = space_name(origin->space);
    finding->buffer = origin->buffer;
    finding->offset = (i64)origin->place;
  }
}

void report_doubt(const struct check_context *context, const struct origin *origin, struct site use,
                  struct moment moment, u64 count, const char *what) {
  if (origin->kind == FROM_SUSPECT) suspects_confirm(context->suspects, origin->place);
  if (origin->kind == FROM_SUSPECT || origin->kind == NO_ORIGIN) return;
  bool is_inactive = origin->kind == FROM_INACTIVE_LANE;
  struct site sites[] = {{"read", origin->insn, use.group, origin->wave, origin->lane, 0}, use};
  findings_add(context->findings, &(struct finding){.kind = is_inactive ? "inactive-lane" : "uninitialized",
                                                    .is_warning = is_inactive,
                                                    .moment = moment,
                                                    .count = count,
                                                    .sites = sites,
                                                    .site_count = origin->insn == use.insn ? 1 : 2,
                                                    .describe = describe,
                                                    .context = &(struct doubtful_use){origin, what}});
}
