"""From a stored post to its position, its cause and the agents that it steers."""
