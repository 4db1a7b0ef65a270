"""The formats of microscopes and medical scanners: arrays with axes and a scale."""
