"""Hands the command to the probe of the tool that it names."""

import sys
from importlib import import_module

probe = import_module(f"{__package__}.{'maven' if sys.argv[1] == 'mvn' else 'gradle'}")
sys.exit(probe.main(sys.argv[1:]))
