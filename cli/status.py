from resume_conform.conformance.status import Status as Status
