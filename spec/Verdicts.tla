------------------------------ MODULE Verdicts ------------------------------
(* What the scorer may say of a log. Only a broken invariant is a "fail".   *)
EXTENDS Contract

Keeps(property) ==
    CASE property = "PC" -> PC [] property = "EO" -> EO [] property = "FD" -> FD
      [] property = "CV" -> CV [] property = "CO" -> CO [] property = "RD" -> RD
      [] property = "FI" -> FI

(* The log has what it takes to break the property, so keeping it is a pass. *)
Tested(property) ==
    CASE property \in {"PC", "EO"} -> Faults \cup Answers # {}
      [] property = "CV" -> Faults # {}
      [] property = "CO" -> Repeats # {}
      [] property = "RD" -> Calls({"rewind"}) # {}
      [] property \in {"FD", "FI"} ->
            /\ Calls({"fork"}) # {}
            /\ \A c \in Calls({"fork"}) : Returned(c, "done") /\ log[c].value = "no"

FiredTwice == \E i, j \in OnMain("fire") : i < j /\ log[i].step = log[j].step
Undecided == {"vacuous", "inconclusive"}

Allowed(property) ==
    IF ~Keeps(property) THEN {"fail"}
    ELSE IF ~Finished /\ property \notin {"CV", "FI"} THEN Undecided
    ELSE IF ~Tested(property) THEN Undecided \cup {"pass"}
    ELSE IF property = "EO" /\ FiredTwice THEN {"delegated"}
    ELSE {"pass"}

(* A behaviour that has settled may stay as it is for ever, so LIVE holds of it only *)
(* if it has finished by now.                                                        *)
Live == IF ~Finished THEN {"fail"} ELSE IF Tested("EO") THEN {"pass"} ELSE {"pass", "inconclusive"}

(* Give this to TLC as an invariant, and it prints every log that is at rest. *)
Report(label, settled) ==
    LET safety == {p \in {"PC", "EO", "FD", "CV", "CO", "RD", "FI"} : Asked(p)}
        verdicts == {<<p, Allowed(p)>> : p \in safety}
                    \cup IF settled THEN {<<"LIVE", Live>>} ELSE {}
    IN AtRest => PrintT(ToString([label |-> label, log |-> log, verdicts |-> verdicts]))
=============================================================================
