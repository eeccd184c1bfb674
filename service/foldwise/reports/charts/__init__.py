"""Charts as SVG or PNG. Importing this loads matplotlib, so the server's own process does not."""

import logging

# Its notices about fonts and caches are not JSON, and can quote a label. It gives the first as it loads.
logging.getLogger("matplotlib").setLevel(logging.CRITICAL)
