"""Stan programs, which run through BridgeStan's C interface: in stanli's interpreter, or as the user compiled them."""
