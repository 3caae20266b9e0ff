"""Chats as every platform shares them: neutral events in, neutral messages out."""
