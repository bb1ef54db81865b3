"""Results, marks and scores, and every report and export that follows from them."""
