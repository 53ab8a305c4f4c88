//! A simulated robot cell, scripted attacks on it, and a referee.
