"""azeval as an extension of azd. Like `cli`, it turns a request into one call of `api`, and shows the result."""
