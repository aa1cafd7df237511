"""What can be told of a patch by reading it: guards, secrets and risk. Nothing is run."""
