"""Started by path: `python -m` would let files in the user's build folder shadow modules."""

import sys

from kgbuild.driver.wrapped_tool import main

sys.exit(main())
