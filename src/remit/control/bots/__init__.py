"""Two-way channels: pairing a chat account, acting on what it presses and writes, and who listens to each bot."""
