"""What the interpreter computes with: values, state, frames, call summaries and observers."""
