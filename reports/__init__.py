"""Rendering only. Text from users and frameworks stays text in every format."""
