"""Choose what to suggest from the ranked candidates. Each rule says why it turned one down."""
