// The frame of a self-contained HTML page, and its styles.
#include "tools/report/page.h"

static const char style[] =
    ":root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--text:#1c2128;--faint:#59636e;--line:#d1d9e0;"
    "--bad:#c4222e;--warn:#8a5a00;--good:#17752f;--mark:#fff3c4;--accent:#0a5cc2}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#0d1117;--card:#161b22;--text:#e6edf3;--faint:#9ba5b0;"
    "--line:#363d46;--bad:#ff7b72;--warn:#e3b341;--good:#56d364;--mark:#3d3410;--accent:#6cb6ff}}\n"
    "*{box-sizing:border-box}\n"
    "body{margin:0 auto;padding:16px 20px;max-width:1280px;background:var(--page);color:var(--text);"
    "font:15px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{font-size:22px;margin:8px 0}h2{font-size:17px;margin:0}h3{font-size:14px;margin:14px 0 4px}\n"
    "p{margin:6px 0}a{color:var(--accent)}code,.code{font:12.5px/1.5 ui-monospace,monospace}\n"
    "table{border-collapse:collapse}th,td{padding:3px 14px 3px "
    "0;text-align:left;vertical-align:top;overflow-wrap:normal}\n"
    ".card{background:var(--card);border:1px solid var(--line);border-radius:8px;padding:14px 18px;margin:14px 0}\n"
    ".badge{border:1.5px solid;border-radius:12px;padding:0 9px;font-size:.85em;font-weight:600;white-space:nowrap}\n"
    ".good{color:var(--good)}.bad{color:var(--bad)}.warn{color:var(--warn)}.faint{color:var(--faint)}\n"
    ".scroll{overflow-x:auto}\n"
    // A finding: its picture beside its code.
    ".sides{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(480px,100%),1fr));gap:0 24px}\n"
    ".sides>*{min-width:0}\n"
    ".code{border:1px solid var(--line);border-radius:6px;margin:4px 0;padding:4px 0;overflow-x:auto}\n"
    ".code div{white-space:pre;padding:0 8px;min-width:fit-content}.code .here{background:var(--mark)}\n"
    ".code i{display:inline-block;min-width:7ch;color:var(--faint);font-style:normal;user-select:none}\n"
    ".picture{position:relative;min-width:440px}.picture svg{position:absolute;width:100%;height:100%}\n"
    ".picture line{stroke:var(--line);stroke-width:2}.picture .edge{stroke:var(--good)}\n"
    ".picture .missing{stroke:var(--bad);stroke-dasharray:6 4}.picture .waits{stroke:var(--bad)}\n"
    ".node{position:absolute;height:40px;padding:1px 8px;font-size:12.5px;background:var(--card);"
    "border:1.5px solid var(--line);border-radius:6px}\n"
    ".node>*{display:block;overflow:hidden;white-space:nowrap;text-overflow:ellipsis;line-height:18px}\n"
    ".node.head{border-color:transparent;text-align:center}.node.access{border-color:var(--text);background:var(--mark)"
    "}\n"
    ".node.link{border-color:var(--good)}.node.barrier{border-color:var(--accent)}\n"
    ".node.wait,.node.cache{color:var(--faint)}.node.gap{border:1.5px dashed var(--bad);color:var(--bad)}\n";

void page_begin(FILE *out, const char *title) {
  fprintf(out,
          "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
          "<title>%s</title>\n<style>\n%s</style>\n</head>\n<body>\n",
          title, style);
}

void page_end(FILE *out) { fputs("<p class=\"faint\">consan-emu " CONSAN_VERSION "</p>\n</body>\n</html>\n", out); }
