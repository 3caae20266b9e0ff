"""Methods, the plugins that offer them, and the gate through which scripts call them."""
