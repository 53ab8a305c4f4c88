//! Joint logs and tables as people save them.
