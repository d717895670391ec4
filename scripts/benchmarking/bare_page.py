"""Show only a slider and its value, as the baseline for the dashboard's response time."""

import streamlit as st

threshold = st.sidebar.slider("Threshold", 0.0, 1.0, step=0.01)
st.html(f'<h1 class="finding">{threshold}</h1>')
