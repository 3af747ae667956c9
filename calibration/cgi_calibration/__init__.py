"""Pure estimators that measure a bench from its light. They need arrays, and no device."""
