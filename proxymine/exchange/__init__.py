"""An audit without access to the model: query rows go out, and scores come back."""
