"""Find the turns that need the operator's eye, and put them right."""
