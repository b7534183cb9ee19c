"""What is measured. Each workload takes a Stage, and returns its targets."""
