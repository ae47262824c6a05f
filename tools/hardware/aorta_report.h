// The results that AMD's test runner aorta keeps of a ConSan run, in sanitizer_report.json.
#pragma once

#include "tools/common/json.h"

// The log that it stands for, which the caller frees; or NULL if the document is no such report.
char *aorta_report_as_log(const json_t *document);
