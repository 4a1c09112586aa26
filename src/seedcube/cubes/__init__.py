"""Reading scans, finding their references and calibrating them."""
