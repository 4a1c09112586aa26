"""Lightning callbacks: Grad-CAM and swarm initialisation."""
