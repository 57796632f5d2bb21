"""The tools by which a run reads GitHub and asks for changes there. The runner has the token, and the run never."""
