"""Framework-neutral plans and fault schedules. Nothing here judges."""
