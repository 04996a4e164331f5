//! The register model of AMD GPUs as static tables.
