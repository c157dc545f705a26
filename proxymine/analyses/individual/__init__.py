"""Whether similar people are treated alike, under a metric that the user supplies."""
