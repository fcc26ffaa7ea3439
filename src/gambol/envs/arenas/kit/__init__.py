"""What arenas are made from. The ground is the (x, z) plane, y is up, and heading 0 faces +z."""
