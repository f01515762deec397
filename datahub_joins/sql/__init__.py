"""Write a join's specification as SQL."""
