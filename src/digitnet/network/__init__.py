"""What a network is, apart from any engine: its shape, its plain weights and its file."""
