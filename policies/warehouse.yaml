# Six connections to a warehouse, shared by three teams. Urgent work gets through, and over an hour each team gets its part.
#   trimtab exec --pool warehouse --label group=analysts -- psql -f report.sql
pools:
  warehouse:
    description: Connections to the warehouse
    slots: {high: 1, medium: 1, low: 4}
    priorities:
      - {match: {urgency: incident}, priority: high}
      - {match: {group: reports}, priority: medium}
      - {match: {group: reports, project: [archive, audit]}, priority: low}
    queue: {limit: 500, timeout: 2h}
    share: tenants

shares:
  tenants:
    groups:
      analysts: {min: 50}
      reports:  {min: 30, max: 60}
      public:   {min: 20, max: 80}
