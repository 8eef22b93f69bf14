------------------------------- MODULE Guard -------------------------------
(* The protocol of guard/protocol.py, for one operation. Operations share   *)
(* nothing. Two callers race, and each calls again until the record is done.*)
EXTENDS Naturals

CONSTANTS
    MaxKills,
    Without  \* the rules and assumptions to leave out, of the five named below

WriteAhead == "write-ahead" \notin Without  \* the intent is stored before the call
WindowRule == "window-rule" \notin Without  \* nothing is sent again once the window has passed

(* What the guard cannot enforce, and needs of the world. *)
Margin == "margin" \notin Without                    \* see Forget
PatientLookup == "patient-lookup" \notin Without     \* see Ask
PatientHuman == "patient-human" \notin Without       \* see Resolve

VARIABLES
    policy,      \* whether there is a reconciler, and whether the provider honours keys
    record,      \* "none", "unknown", "needs-human", "not-done" or "done"
    open,        \* the window since the first attempt has not passed
    at,          \* where each caller is. Any place but "idle" holds the lock.
    strays,      \* requests that are still on their way, from callers that have died
    remembered,  \* the provider knows the key
    commits,
    kills
vars == <<policy, record, open, at, strays, remembered, commits, kills>>

Callers == {1, 2}
Unlocked == \A c \in Callers : at[c] = "idle"
Go(c, place) == at' = [at EXCEPT ![c] = place]

Init == /\ policy \in [reconciles : BOOLEAN, honours : BOOLEAN]
        /\ record = "none" /\ open = TRUE /\ at = [c \in Callers |-> "idle"]
        /\ strays = 0 /\ remembered = FALSE /\ commits = 0 /\ kills = 0

(******************************* The provider ******************************)

Arrive == /\ commits' = IF policy.honours /\ remembered THEN commits ELSE commits + 1
          /\ remembered' = TRUE

Stray == /\ strays > 0 /\ strays' = strays - 1
         /\ Arrive \/ UNCHANGED <<commits, remembered>>
         /\ UNCHANGED <<policy, record, open, at, kills>>

Expire == /\ open /\ record # "none" /\ open' = FALSE
          /\ UNCHANGED <<policy, record, at, strays, remembered, commits, kills>>

(* The margin: the provider's window outlasts the guard's by the longest time that a *)
(* request can take from the guard's check to its arrival.                           *)
Forget == /\ ~open /\ remembered' = FALSE
          /\ Margin => strays = 0 /\ \A c \in Callers : at[c] \notin {"intend", "send"}
          /\ UNCHANGED <<policy, record, open, at, strays, commits, kills>>

(********************************* A caller ********************************)

Lock(c) == /\ Unlocked /\ record # "done"
           /\ Go(c, IF record \in {"none", "not-done"} THEN "intend" ELSE "ask")
           /\ UNCHANGED <<record, open, commits, remembered>>

(* Where keys are not honoured, "not found" is safe only once no stray can still arrive. *)
Ask(c) == /\ at[c] = "ask"
          /\ PatientLookup /\ policy.reconciles /\ ~policy.honours => strays = 0
          /\ Go(c, IF policy.reconciles THEN (IF remembered THEN "store" ELSE "check")
                   ELSE IF policy.honours THEN "check" ELSE "give-up")
          /\ UNCHANGED <<record, open, commits, remembered>>

Check(c) == /\ at[c] = "check" /\ Go(c, IF open \/ ~WindowRule THEN "intend" ELSE "give-up")
            /\ UNCHANGED <<record, open, commits, remembered>>

Intend(c) == /\ at[c] = "intend" /\ Go(c, "send")
             /\ record' = IF WriteAhead THEN "unknown" ELSE record
             /\ open' = (open \/ record \in {"none", "not-done"})
             /\ UNCHANGED <<commits, remembered>>

Send(c) == at[c] = "send" /\ Go(c, "store") /\ Arrive /\ UNCHANGED <<record, open>>

Leave(c) == /\ at[c] \in {"store", "give-up"} /\ Go(c, "idle")
            /\ record' = IF at[c] = "store" THEN "done" ELSE "needs-human"
            /\ UNCHANGED <<open, commits, remembered>>

Caller(c) == /\ Lock(c) \/ Ask(c) \/ Check(c) \/ Intend(c) \/ Send(c) \/ Leave(c)
             /\ UNCHANGED <<policy, strays, kills>>

(* A call that raises, say on a time-out, leaves the same state as a kill. *)
Kill(c) == /\ at[c] # "idle" /\ Go(c, "idle")
           /\ kills < MaxKills /\ kills' = kills + 1
           /\ strays' \in IF at[c] = "send" THEN {strays, strays + 1} ELSE {strays}
           /\ UNCHANGED <<policy, record, open, remembered, commits>>

(* A human tells the truth, which cannot be known while a stray may still arrive. *)
Resolve == /\ Unlocked /\ record \in {"unknown", "needs-human"}
           /\ PatientHuman => strays = 0
           /\ record' = IF commits > 0 THEN "done" ELSE "not-done"
           /\ UNCHANGED <<policy, open, at, strays, remembered, commits, kills>>

Next == Stray \/ Expire \/ Forget \/ Resolve \/ \E c \in Callers : Caller(c) \/ Kill(c)
Spec == Init /\ [][Next]_vars /\ WF_vars(Stray) /\ \A c \in Callers : WF_vars(Caller(c))

-----------------------------------------------------------------------------
AtMostOnce == commits <= 1
DoneIsTrue == record = "done" => commits > 0
Ends == <>[](record \in {"done", "needs-human"})

(* A human is a last resort: a guard that always gave up would keep the three above. *)
HumanIsNeeded == record = "needs-human" =>
    kills > 0 /\ (~open \/ ~(policy.reconciles \/ policy.honours))
=============================================================================
