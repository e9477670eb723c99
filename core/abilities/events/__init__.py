"""Turns that nobody typed for: events, schedules, reminders and bots that ask each other."""
