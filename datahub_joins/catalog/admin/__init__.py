"""What the admin's commands do: backfill, review, retract and doctor."""
