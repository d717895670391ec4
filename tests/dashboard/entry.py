"""AppTest renders nothing for a script that only defines `st.App`, so this one calls `main`."""

import runpy

from support import ROOT

runpy.run_path(str(ROOT / "app.py"))["main"]()
