//! Descriptions of AMD GPU register files, and the generator of their tables.
