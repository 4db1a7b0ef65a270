"""Showing results: previews, contact sheets and the explore page."""
