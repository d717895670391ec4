"""Words, tables and markup for figures that are already worked out. No Streamlit."""
