"""The `compass` command."""

import os
import sys

# A `compass-client` of another version may be installed too, and the services need their own.
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "_sdk"))
