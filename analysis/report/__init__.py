"""``report.html``: the page, and the data and scripts of its live timeline."""
