"""Hands the command to the probe of the tool that it names."""

import sys

from verifier.languages.jvm.probe import gradle, maven

sys.exit((maven if sys.argv[1] == "mvn" else gradle).main(sys.argv[1:]))
