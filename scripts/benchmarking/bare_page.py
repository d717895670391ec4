"""The least that Streamlit can do with a slider: the baseline for the dashboard."""

import streamlit as st

threshold = st.sidebar.slider("Threshold", 0.0, 1.0, step=0.01)
st.html(f'<h1 class="finding">{threshold}</h1>')
