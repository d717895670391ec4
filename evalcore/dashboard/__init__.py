"""What the pages share: launch, state, controls and safe display."""
