"""What a quantile model is: the protocol, the base class and the rules that it keeps."""
