"""Model servers, behind one message model."""
