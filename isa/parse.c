// Splits LLVM's text of an instruction into its mnemonic, operands and modifiers.
#include "isa/parse.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  u16 reg;
  u8 count;
} named_registers[] = {
    {"vcc", SGPR_VCC, 2},
    {"exec", SGPR_EXEC, 2},
    {"m0", SGPR_M0, 1},
    {"null", SGPR_ZERO, 1},
    {"scc", SGPR_SCC, 1},
    {"vccz", SGPR_VCCZ, 1},
    {"execz", SGPR_EXECZ, 1},
    {"flat_scratch", SGPR_FLAT_SCRATCH, 2},
    {"xnack_mask", SGPR_XNACK_MASK, 2},
    {"shared_base", SGPR_SHARED_BASE, 2},
    {"shared_limit", SGPR_SHARED_LIMIT, 2},
    {"private_base", SGPR_PRIVATE_BASE, 2},
    {"private_limit", SGPR_PRIVATE_LIMIT, 2},
    {"flat_scratch_base", SGPR_FLAT_SCRATCH_BASE, 2},
};

static const struct {
  const char *prefix;
  u8 kind;
  u16 first, count;
} register_files[] = {
    {"v", OPERAND_VECTOR, 0, 256},
    {"a", OPERAND_VECTOR, 0, 256},
    {"s", OPERAND_SCALAR, 0, SGPR_VCC},
    {"ttmp", OPERAND_SCALAR, SGPR_TTMP, 16},
};

// As LLVM prints them. A table needs no strtod, which follows the host program's locale.
static const struct {
  const char *text;
  f64 value;
} inline_floats[] = {
    {"0.5", 0.5},
    {"1.0", 1},
    {"2.0", 2},
    {"4.0", 4},
    {"-0.5", -0.5},
    {"-1.0", -1},
    {"-2.0", -2},
    {"-4.0", -4},
    {"0.15915494", 0x1.45f306dc9c882p-3},
    {"0.15915494309189532", 0x1.45f306dc9c882p-3},
};

static const struct {
  const char *suffix;
  enum encoding encoding;
} suffixes[] = {
    {"_e64_dpp", ENCODING_E64_DPP}, {"_e32", ENCODING_E32},   {"_e64", ENCODING_E64},
    {"_dpp", ENCODING_DPP},         {"_sdwa", ENCODING_SDWA},
};

static bool skip_prefix(char **text, const char *prefix) {
  if (!starts_with(*text, prefix)) return false;
  *text += strlen(prefix);
  return true;
}

static bool cut_suffix(char *text, const char *suffix) {
  size_t length = strlen(text), cut = strlen(suffix);
  if (length < cut || strcmp(text + length - cut, suffix) != 0) return false;
  text[length - cut] = 0;
  return true;
}

static bool unwrap(char **text, const char *open, const char *close) {
  char *inner = *text;
  if (!skip_prefix(&inner, open) || !cut_suffix(inner, close)) return false;
  *text = inner;
  return true;
}

static bool parse_named_register(char *text, struct operand *operand) {
  skip_prefix(&text, "src_");
  for (size_t i = 0; i < COUNT_OF(named_registers); i++) {
    char *rest = text;
    if (!skip_prefix(&rest, named_registers[i].name)) continue;
    bool high = !strcmp(rest, "_hi");
    if (*rest && !high && strcmp(rest, "_lo") != 0) continue;
    operand->kind = OPERAND_SCALAR;
    operand->reg = named_registers[i].reg + high;
    operand->count = *rest ? 1 : named_registers[i].count;
    return true;
  }
  return false;
}

// v7, v[4:7], v7.h, ttmp9
static bool parse_numbered_register(char *text, struct operand *operand) {
  for (size_t i = 0; i < COUNT_OF(register_files); i++) {
    char *at = text;
    if (!skip_prefix(&at, register_files[i].prefix)) continue;
    bool range = skip_prefix(&at, "[");
    if (!isdigit((u8)*at)) continue;
    u64 first = strtoull(at, &at, 10), last = first;
    if (range && skip_prefix(&at, ":")) last = strtoull(at, &at, 10);
    if (range && !skip_prefix(&at, "]")) return false;
    operand->low_half = skip_prefix(&at, ".l");
    operand->high_half = skip_prefix(&at, ".h");
    // A tuple may run on past v255 where s_set_vgpr_msb gives more.
    u64 limit = register_files[i].count + (register_files[i].kind == OPERAND_VECTOR ? 32U : 2U);
    if (*at || last < first || last - first >= 32 || first >= register_files[i].count || last >= limit) return false;
    operand->kind = register_files[i].kind;
    operand->agpr = text[0] == 'a';
    operand->reg = (u16)(register_files[i].first + first);
    operand->count = (u8)(last - first + 1);
    return true;
  }
  return false;
}

static bool parse_integer(const char *text, i64 *value) {
  bool negative = text[0] == '-';
  if (!isdigit((u8)text[negative])) return false;
  char *end;
  u64 magnitude = strtoull(text + negative, &end, 0);
  *value = (i64)(negative ? -magnitude : magnitude);
  return !*end;
}

static bool parse_constant(char *text, struct operand *operand) {
  operand->kind = OPERAND_CONSTANT;
  for (size_t i = 0; i < COUNT_OF(inline_floats); i++) {
    if (strcmp(text, inline_floats[i].text) != 0) continue;
    memcpy(&operand->value, &inline_floats[i].value, sizeof operand->value);
    operand->is_float = true;
    return true;
  }
  bool wide = unwrap(&text, "lit64(", ")");
  unwrap(&text, "lit(", ")");
  i64 value;
  if (!parse_integer(text, &value)) return false;
  operand->value = (u64)value;
  operand->is_literal = text[0] == '0' && text[1] == 'x';
  operand->is_wide = wide || (operand->is_literal && operand->value >> 32);
  return true;
}

static bool parse_operand(const char *token, struct operand *operand) {
  char copy[64], *text = copy;
  if (strlen(token) >= sizeof copy) return false;
  memcpy(copy, token, strlen(token) + 1);
  *operand = (struct operand){.kind = OPERAND_OFF, .reg = SGPR_ZERO, .field = FIELD_NONE};
  if (!strcmp(text, "off")) return true;
  operand->sext = unwrap(&text, "sext(", ")");
  operand->neg = unwrap(&text, "neg(", ")") || (text[0] == '-' && !isdigit((u8)text[1]) && skip_prefix(&text, "-"));
  operand->abs = unwrap(&text, "|", "|") || unwrap(&text, "abs(", ")");
  return parse_numbered_register(text, operand) || parse_named_register(text, operand) || parse_constant(text, operand);
}

static struct modifier parse_modifier(char *token) {
  struct modifier modifier = {.name = token, .text = "", .value = 1};
  char *value = token + strcspn(token, ":(");
  if (!*value) return modifier;
  if (*value == '(') cut_suffix(value, ")");
  *value++ = 0;
  modifier.text = value;
  if (!parse_integer(value, &modifier.value)) modifier.value = 0;
  if (*value != '[') return modifier;
  while (*value && isdigit((u8)value[1]) && modifier.list_count < COUNT_OF(modifier.list))
    modifier.list[modifier.list_count++] = (u8)strtoul(value + 1, &value, 0);
  return modifier;
}

// Tokens end at a space or a comma outside brackets.
static char *next_token(char **cursor, bool *comma_follows) {
  char *token = *cursor + strspn(*cursor, " \t"), *at = token;
  for (int depth = 0; *at && (depth > 0 || !strchr(" \t,", *at)); at++)
    depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
  *comma_follows = *at == ',';
  *cursor = at + (*at != 0);
  *at = 0;
  return at == token && !*comma_follows ? NULL : token;
}

bool parse_insn(const char *text, size_t length, struct insn *insn, struct syntax *syntax) {
  char *cursor = arena_text(syntax->arena, text, length), *token;
  bool comma_follows, operand_expected = true;
  char *mnemonic = next_token(&cursor, &comma_follows);
  insn->mnemonic = mnemonic ? mnemonic : "";
  for (size_t i = 0; mnemonic && i < COUNT_OF(suffixes); i++)
    if (cut_suffix(mnemonic, suffixes[i].suffix)) syntax->encoding = suffixes[i].encoding;
  for (; (token = next_token(&cursor, &comma_follows)); operand_expected = comma_follows) {
    struct operand operand;
    if (operand_expected && parse_operand(token, &operand)) {
      if (insn->operand_count == MAX_OPERANDS) return false;
      insn->operand[insn->operand_count++] = operand;
    } else if (strcmp(token, "|") != 0) {
      if (syntax->modifier_count == COUNT_OF(syntax->modifiers)) return false;
      syntax->modifiers[syntax->modifier_count++] = parse_modifier(token);
    }
  }
  return true;
}
