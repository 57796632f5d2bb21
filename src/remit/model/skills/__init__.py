"""Skills: folders of instructions and files that an agent loads when it needs them."""
