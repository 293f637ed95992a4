"""How a worker runs.  Nothing here is for applications.

    manager                 talks to the supervisor, and runs none of the application's handlers
      `-- keeper            one for each slot: ends all below it when told to, at the deadline,
            |               or when the manager dies
            `-- handler     loads the application, and runs one job after another

Every request of a job goes through the manager, which sends it again after a lost connection.
A handler process is used again only if its job ended by itself and left no process behind: an
exception raised from outside can leave a connection with half of an answer in it.
"""
