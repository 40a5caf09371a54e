"""The command's entry point. It imports nothing slow until the arguments are known to be good."""

import sys
import warnings
from collections.abc import Sequence

from sdv_causal.cli.arguments import build_parser
from sdv_causal.cli.messages import show_error, show_warning
from sdv_causal.cli.outputs import check_outputs

_INTERRUPTED = 130
_INPUTS = ('file', 'graph', 'metadata')
_OUTPUTS = ('output', 'report', 'model', 'write_metadata')


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = build_parser()
    options = parser.parse_args(arguments)
    if options.command == 'synthesize' and not any(getattr(options, name) for name in _OUTPUTS):
        parser.error('say where the synthetic table goes, with --output')
    try:
        inputs, outputs = (
            [path for name in names if (path := getattr(options, name, None))]
            for names in (_INPUTS, _OUTPUTS)
        )
        check_outputs(outputs, inputs, options.overwrite)
        from sdv_causal.cli import commands

        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            warnings.filterwarnings('ignore', 'We strongly recommend saving the metadata')
            getattr(commands, options.command)(options)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        if options.traceback:
            raise
        show_error(error)
        return 1
    return 0


if __name__ == '__main__':
    sys.exit(main())
