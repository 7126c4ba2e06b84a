"""Infers which preprocessing a model was trained with. Each module gathers one kind of evidence."""
