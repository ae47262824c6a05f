# All that the command and the HIP library share.
tools_sources = files(
  'common/files.c',
  'common/json.c',
  'common/text.c',
  'launch/arguments.c',
  'launch/array.c',
  'launch/code_file.c',
  'launch/element.c',
  'launch/launch.c',
  'launch/launch_file.c',
  'launch/npy.c',
  'launch/signature.c',
  'options/options.c',
  'report/finding_id.c',
  'report/html.c',
  'report/junit.c',
  'report/listing.c',
  'report/page.c',
  'report/phrases.c',
  'report/picture.c',
  'report/publish.c',
  'report/report.c',
  'report/sarif.c',
  'report/source.c',
  'report/suppress.c',
  'report/terminal.c',
  'run/emulate.c',
  'run/progress.c',
  'run/request.c',
  'run/results.c',
)
tools_deps = [jansson, cc.find_library('resolv')]
tools_library = static_library(
  'consan-tools',
  tools_sources,
  c_args: cpu_args,
  include_directories: root,
  dependencies: core_deps + tools_deps,
)
tools = declare_dependency(link_with: tools_library, dependencies: [core, tools_deps])

command_sources = files(
  'cli/commands.c',
  'cli/help.c',
  'cli/info.c',
  'cli/isa.c',
  'cli/run.c',
)
commands_library = static_library(
  'consan-commands',
  command_sources,
  c_args: cpu_args,
  include_directories: root,
  dependencies: core_deps + tools_deps,
)
