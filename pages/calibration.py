"""The Calibration page is now part of Reliability. This file keeps its URL working."""

import streamlit as st

from evalcore.dashboard import state

state.put("show", "calibrator")
state.go_to("reliability")
st.rerun()
