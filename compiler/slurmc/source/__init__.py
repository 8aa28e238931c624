"""Text with positions: spans, diagnostics and trees."""
